"""The WSGI application that gunicorn serves."""

import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

from challenge.infrastructure.connection_pool import ConnectionPool

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "challenge.settings")
application = ConnectionPool(get_wsgi_application())
reverse("home")  # This imports every view now, so that gunicorn's processes share the work.
gc.freeze()  # A garbage collection over all those objects would delay a request by 0.15 s.
