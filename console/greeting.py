import os

from console.accounts.actions import FIRST_OWNER, give_owner_a_password


def how_to_sign_in() -> str:
    """For a console that is starting. The first time, this makes the owner's password."""
    if password := give_owner_a_password():
        return f"as {FIRST_OWNER} with the password {password} (shown only this once)"
    is_set = "HEADRACE_ADMIN_PASSWORD" in os.environ
    which = "the first start's HEADRACE_ADMIN_PASSWORD" if is_set else "your password"
    return f"as {FIRST_OWNER} with {which} (`headrace user password {FIRST_OWNER}` makes a new one)"
