"""Images that are servers, which are called on their own loopback."""

from dataclasses import replace

import pytest

from evaluation.sandbox.description import Cause
from tests.evaluation.sandbox.conftest import carry_on, files_in, folder_of
from tests.support.container_images import key_of, write_python_image

# It is not healthy at first. Each call runs the case's own script, whose last line is the status.
SERVER = r"""
cat > /tmp/answer <<'END'
read method path rest
while read line && [ ${#line} -gt 1 ]; do :; done
case "$method $path" in
  "GET /health") [ -e /tmp/asked ] && status=200 || status=503; touch /tmp/asked;;
  "POST /invoke") echo >> /tmp/calls; status=$(sh /input/case.sh);;
esac
printf "HTTP/1.1 $status X\r\nContent-Length: 0\r\n\r\n"
END
echo started
exec nc -ll -p 4743 -e sh /tmp/answer
"""
REPORT = "ls /input /output > /tmp/seen; mv /tmp/seen /output; wc -l < /tmp/calls > /output/{}; echo 201"


def invoke_each(engine, description, tmp_path, cases):
    with engine.serve(description, carry_on, input_target="/input") as session:
        for name, script in cases.items():
            inputs = folder_of(tmp_path / f"in-{name}", {"case.sh": script, f"{name}.mha": ""})
            yield session.invoke(inputs, tmp_path / name), files_in(tmp_path / name)


def test_one_server_gets_fresh_inputs_and_outputs_for_each_case(engine, describe, cache, tmp_path):
    cases = {"a": REPORT.format("a"), "b": REPORT.format("b")}
    (first, first_files), (second, second_files) = invoke_each(engine, describe(SERVER), tmp_path, cases)
    assert (first.cause, first.log, second.cause, second.log) == ("succeeded", "started\n", "succeeded", "")
    assert first_files == {"a": "1\n", "seen": "/input:\na.mha\ncase.sh\n\n/output:\n"}
    assert second_files == {"b": "2\n", "seen": "/input:\nb.mha\ncase.sh\n\n/output:\n"}
    assert list((cache / "scratch").iterdir()) == []


def test_each_failed_call_has_its_cause_and_the_next_starts_afresh(engine, describe, tmp_path):
    cases = {
        "error": "touch /output/half; echo 500",
        "link": "ln -s /input/case.sh /output/x; echo 201",
        "full": "head -c 3000000 /dev/zero > /tmp/x 2>&-; echo 201",
        "exits": "kill -9 2; sleep 5",
        "good": REPORT.format("calls"),
    }
    *failed, (good, good_files) = invoke_each(engine, describe(SERVER, tmp_mb=1), tmp_path, cases)
    assert [(outcome.cause, files) for outcome, files in failed] == [
        (cause, {}) for cause in (Cause.FAILED, Cause.BAD_OUTPUT, Cause.TMP, Cause.FAILED)
    ]
    assert failed[0][0].log == "started\nThe server answered POST /invoke with 500, and not with 201.\n"
    assert failed[3][0].exit_status == 128 + 9
    assert (good.cause, good_files["calls"]) == (Cause.SUCCEEDED, "1\n")


@pytest.mark.parametrize(
    ("server", "cause", "remark"),
    [
        ("true", Cause.FAILED, "never answered GET /health"),
        pytest.param("sleep 10", Cause.TIME, "never answered GET /health", marks=pytest.mark.long),
        pytest.param(SERVER, Cause.TIME, "started", marks=pytest.mark.long),
    ],
)
def test_a_server_that_does_not_answer_fails(engine, describe, tmp_path, server, cause, remark):
    [(outcome, _)] = invoke_each(engine, describe(server, seconds=1), tmp_path, {"slow": "sleep 10"})
    assert outcome.cause == cause
    assert remark in outcome.log


@pytest.mark.long
def test_a_python_server_on_loopback_is_called(engine, describe, tmp_path):
    source = """
import http.server, shutil
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self, status=200):
        self.send_response(status)
        self.end_headers()
    def do_POST(self):
        shutil.copy("/input/case.sh", "/output/copy")
        self.do_GET(201)
http.server.HTTPServer(("127.0.0.1", 4743), Handler).serve_forever()
"""
    archive = write_python_image(tmp_path / "server.tar", source)
    with engine.image(key_of(archive), lambda: archive, carry_on) as image:
        description = replace(describe(""), image=image, command=None)
        results = list(invoke_each(engine, description, tmp_path, {"a": "one", "b": "two"}))
    assert [files for _, files in results] == [{"copy": "one"}, {"copy": "two"}]
