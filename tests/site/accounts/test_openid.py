import pytest
from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount, SocialToken
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from challenge.config import openid_settings
from challenge.models import Challenge, User
from tests.site.support.signing_in import PROMPT, SET_UP, give_password, is_in, passes, turn_on
from tests.site.support.world import Person
from tests.support.openid import Provider
from tests.support.servers import serving
from tests.support.totp import code

pytestmark = pytest.mark.commits
LOGIN, SIGN_UP = "/accounts/oidc/institution/login/", "/accounts/3rdparty/signup/"
CONNECT = f"{LOGIN}?process=connect"
WHOLE = {"URL": "https://login.example.org/", "CLIENT_ID": "id", "CLIENT_SECRET": "secret"}


@pytest.fixture
def provider(settings):
    with serving(Provider()) as provider:
        settings.SOCIALACCOUNT_PROVIDERS = openid_settings.providers(provider.environment)
        yield provider


def visit(provider, client, url=LOGIN):
    """Goes to the provider, approves, and comes back."""
    return client.get(provider.approve(client.post(url).url))


def sign_up(provider, email="ines@example.org"):
    client = Client()
    assert visit(provider, client).url == SIGN_UP
    client.post(SIGN_UP, {"username": "ines", "email": email})
    return client


def let_time_pass(client):
    session = client.session
    session["logged_in_at"] -= 301
    session.save()


def configured(**values):
    environment = {f"MEDALIST_OIDC_{name}": value for name, value in values.items()}
    return openid_settings.providers(environment)["openid_connect"]["APPS"]


BASIC, POST = "client_secret_basic", "client_secret_post"


@pytest.mark.parametrize(
    ("advertised", "registered", "tried"),
    [
        (None, BASIC, [BASIC]),
        ([POST, BASIC], BASIC, [BASIC]),
        ([POST, BASIC], POST, [BASIC, POST]),
        ([POST], POST, [POST]),
    ],
)
def test_the_secret_is_sent_by_basic_unless_the_provider_wants_post(provider, advertised, registered, tried):
    provider.advertised, provider.auth_method = advertised, registered
    assert is_in(sign_up(provider))
    assert provider.tried == tried


def test_without_a_provider_none_is_offered():
    assert "Continue with" not in Client().get("/accounts/login/").text
    assert Client().post(LOGIN).status_code == 404


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (WHOLE | {"CLIENT_SECRET": ""}, "Set MEDALIST_OIDC_CLIENT_SECRET too"),
        ({"NAME": "Ours"}, "Set MEDALIST_OIDC_URL and"),
        (WHOLE | {"URL": "http://login.example.org"}, "https://"),
        (WHOLE | {"URL": "login.example.org"}, "https://"),
        (WHOLE | {"URL": "https://["}, "https://"),
    ],
)
def test_half_set_or_unsafe_values_are_refused(values, words):
    with pytest.raises(ImproperlyConfigured, match=words):
        configured(**values)


def test_the_name_defaults_to_the_providers_host():
    assert configured(**WHOLE)[0]["name"] == "login.example.org"


def test_the_first_login_signs_up_and_the_next_goes_by_subject_not_by_address(provider):
    assert is_in(sign_up(provider))
    provider.person |= {"email": "married@example.org"}
    assert visit(provider, client := Client(), f"{LOGIN}?next=/account/").url == "/account/"
    assert "<h1>ines</h1>" in client.get("/account/").text
    assert (User.objects.count(), SocialToken.objects.count()) == (1, 0)


@pytest.mark.parametrize("vouched", [True, False])
def test_with_a_mail_server_an_address_must_be_verified_here_or_by_the_provider(provider, settings, vouched):
    settings.ACCOUNT_EMAIL_VERIFICATION = "mandatory"
    provider.person |= {"email_verified": vouched}
    assert is_in(sign_up(provider)) == vouched


@pytest.mark.parametrize("verification", ["optional", "mandatory"])
@pytest.mark.parametrize("verified_here", [True, False])
def test_a_claimed_address_opens_no_existing_account(provider, settings, verification, verified_here):
    settings.ACCOUNT_EMAIL_VERIFICATION = verification
    ann = Person("ann")
    EmailAddress.objects.update(verified=verified_here)
    provider.person |= {"email": "ann@example.org", "email_verified": True, "preferred_username": "ann"}
    assert "<h1>ann</h1>" not in sign_up(provider, "ann@example.org").get("/account/").text
    assert not SocialAccount.objects.filter(user=ann.user).exists()


def test_the_same_subject_at_another_issuer_is_another_person(provider, settings):
    sign_up(provider)
    with serving(Provider()) as other:
        settings.SOCIALACCOUNT_PROVIDERS = openid_settings.providers(other.environment)
        assert visit(other, Client()).url == SIGN_UP


@pytest.mark.parametrize("claim", [{"aud": "other"}, {"iss": "other"}, {"sub": "other"}, {"exp": 1}])
def test_a_wrong_id_token_logs_nobody_in_and_the_log_says_so(provider, claim, caplog):
    sign_up(provider)
    provider.in_token = claim
    assert "did not log you in" in visit(provider, client := Client()).text
    assert not is_in(client)
    assert "An OpenID login failed" in caplog.text


def test_a_provider_that_does_not_answer_is_named_as_the_fault(provider, settings):
    environment = provider.environment | {"MEDALIST_OIDC_URL": f"{provider.url}/nowhere"}
    settings.SOCIALACCOUNT_PROVIDERS = openid_settings.providers(environment)
    response = Client().post(LOGIN)
    assert (response.status_code, "cannot be reached" in response.text) == (503, True)


def test_a_provider_with_an_incomplete_configuration_is_named_as_the_fault(provider, caplog):
    whole = provider.configuration()
    provider.configuration = lambda: {key: whole[key] for key in whole if key != "userinfo_endpoint"}
    assert visit(provider, Client()).status_code == 503
    assert "MEDALIST_OIDC_URL names no 'userinfo_endpoint'" in caplog.text


def test_connecting_needs_a_recent_password_and_the_provider_then_skips_no_code(provider):
    ann = Person("ann")
    assert visit(provider, ann.browser, CONNECT).url == "/accounts/reauthenticate/"
    assert not SocialAccount.objects.exists()
    ann.do("/accounts/reauthenticate/", password="secret")
    assert "Example University is connected" in ann.page("/account/")
    key, _ = turn_on(ann.browser)
    assert visit(provider, client := Client()).url == PROMPT
    assert not is_in(client)
    assert passes(client, code(key))
    ann.do("/accounts/3rdparty/", account=SocialAccount.objects.get().pk)
    assert visit(provider, Client()).url == SIGN_UP


def test_someone_elses_identity_cannot_be_connected_nor_the_only_way_in_disconnected(provider):
    ines, _ = sign_up(provider), Person("ann")
    visit(provider, give_password("ann"), CONNECT)
    refusal = ines.post("/accounts/3rdparty/", {"account": SocialAccount.objects.get().pk})
    assert "no password" in refusal.text
    assert SocialAccount.objects.get().user.username == "ines"


def test_an_organizer_with_no_password_sets_totp_up_after_a_fresh_login(provider, settings):
    settings.REQUIRE_TOTP = True
    let_time_pass(client := sign_up(provider))
    Challenge.objects.create(slug="c", title="The challenge").organizers.add(User.objects.get())
    again, _ = client.get("/", follow=True).redirect_chain[-1]
    assert again.startswith(LOGIN)
    assert visit(provider, client, again).url == SET_UP
    turn_on(client)
    assert is_in(client)


def test_someone_with_no_password_deletes_the_account_after_a_fresh_login(provider):
    let_time_pass(client := sign_up(provider))
    again = client.post("/account/delete/").url
    assert User.objects.get().is_active
    assert visit(provider, client, again).url == "/account/delete/"
    client.post("/account/delete/")
    assert (User.objects.get().is_active, SocialAccount.objects.count()) == (False, 0)


def test_setting_a_first_password_needs_a_fresh_login(provider):
    let_time_pass(client := sign_up(provider))
    fields = dict.fromkeys(["password1", "password2"], "a long and odd phrase")
    again = client.post("/accounts/password/set/", fields).url
    assert not User.objects.get().has_usable_password()
    client.post(visit(provider, client, again).url, fields)
    assert is_in(give_password("ines", "a long and odd phrase"))
