"""tus by hand, one request at a time."""

import base64
import io

from django.test import Client

from tests.site.support.world import api

TUS = {"Tus-Resumable": "1.0.0"}
BYTES = "application/offset+octet-stream"


def metadata(**fields):
    return ",".join(f"{name} {base64.b64encode(text.encode()).decode()}" for name, text in fields.items())


def create(person, phase, length, headers=None, **fields):
    declared = {"Upload-Length": str(length), "Upload-Metadata": metadata(**{"filename": "run.txt"} | fields)}
    client = Client(headers=person.headers | TUS)
    return client.post(f"{api(phase)}/uploads?phase={phase.slug}", headers=declared | (headers or {}))


class Body(io.BytesIO):
    """Calls `then` once its bytes have been read: the connection stalls, or breaks if that raises."""

    def __init__(self, data, then):
        super().__init__(data)
        self.then = then

    def read(self, size=-1):
        if not (data := super().read(size)):
            self.then()
        return data


class Sending:
    def __init__(self, person, phase, length, headers=None, **fields):
        created = create(person, phase, length, headers, **fields)
        assert created.status_code == 201, created.json()
        self.url, self.headers = created["Location"], person.headers | TUS
        self.id = self.url.rpartition("/")[2]

    def request(self, method, data=b"", content_type=BYTES, headers=None, **environ):
        return Client(headers=self.headers).generic(
            method, self.url, data, content_type, headers=headers, **environ
        )

    def patch(self, offset, data, **options):
        return self.request("PATCH", data, headers={"Upload-Offset": str(offset)}, **options)

    def patch_chunked(self, offset, body):
        environ = {"wsgi.input": body, "wsgi.input_terminated": True, "HTTP_TRANSFER_ENCODING": "chunked"}
        return self.patch(offset, b"", CONTENT_TYPE=BYTES, **environ)

    def head(self):
        return self.request("HEAD")

    def offset(self):
        return int(self.head()["Upload-Offset"])
