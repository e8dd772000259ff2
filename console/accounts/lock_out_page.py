from django.http import HttpRequest, HttpResponse

from console.accounts.throttling import LockedOut
from console.error_pages import refused


def locked_out(request: HttpRequest, response: HttpResponse, credentials: object) -> HttpResponse:
    # A step-up has already shown its refusal in its own form. The sign-in form would blame the password.
    return response if request.user.is_authenticated else refused(request, LockedOut())
