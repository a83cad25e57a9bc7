"""Render forms as Django does, but without a colon after each label, which stands above its field."""

from django.forms import BaseForm, BoundField, Field
from django.forms.renderers import DjangoTemplates


class _FieldWithoutColon(BoundField):
    def __init__(self, form: BaseForm, field: Field, name: str) -> None:
        field.label_suffix = ""
        super().__init__(form, field, name)


class Renderer(DjangoTemplates):
    bound_field_class = _FieldWithoutColon
