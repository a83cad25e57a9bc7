import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

from challenge.infrastructure.connection_pool import Pool

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "challenge.settings")
application = Pool(get_wsgi_application())
reverse("home")  # Imports every view, once for all of gunicorn's processes.
gc.freeze()  # A collection that walked all of that would hold up each request for 0.15 s.
