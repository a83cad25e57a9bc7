"""What people do in a browser."""


def sign_up(page, name, button):
    page.fill("[name=username]", name)
    page.fill("[name=email]", f"{name}@example.org")
    for field in ("password1", "password2"):
        page.fill(f"[name={field}]", "a long and odd phrase")
    page.get_by_role("button", name=button).click()


def upload(page, path):
    page.set_input_files("[name=file]", path)
    page.get_by_role("button", name="Upload").click()
