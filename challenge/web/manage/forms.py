"""The base class of the organizers' model forms, which handles time zones and simultaneous edits."""

from typing import Any

from django import forms
from django.utils import timezone

from challenge.web.common.requests import zone_or_utc
from challenge.web.markdown import fields as markdown_fields


class OrganizerModelForm(forms.ModelForm[Any]):
    """A model form that shows times in the user's time zone, and reports only the fields that were changed.

    Posted times are read in the zone that they were shown in, even if the user's zone has changed since.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._values: dict[str, object] = {}
        for field in self.fields.values():
            # With this, saving a form that was opened earlier does not undo someone else's change.
            field.show_hidden_initial = bool(self.instance.pk)
        self.show_times_in_readers_zone()
        markdown_fields.mark(self)

    def show_times_in_readers_zone(self) -> None:
        """Name the time zone in the label of each date field, and keep it in a hidden field of the form."""
        zone = timezone.get_current_timezone_name()
        for field in list(self.fields.values()):
            if isinstance(field, forms.DateTimeField):
                field.widget = forms.DateTimeInput({"type": "datetime-local", "step": 1}, "%Y-%m-%dT%H:%M:%S")
                field.label = f"{field.label} ({self.data.get('zone', zone)})"
                self.fields["zone"] = forms.CharField(widget=forms.HiddenInput, initial=zone, required=False)

    def full_clean(self) -> None:
        with timezone.override(zone_or_utc(self.data.get("zone", ""))):
            super().full_clean()
            if self.is_bound and not self._errors:  # type: ignore[attr-defined]
                names = self.changed_data if self.instance.pk else self.fields
                self._values = {
                    name: self.cleaned_data[name] for name in names if name in (self._meta.fields or ())
                }

    def values(self) -> dict[str, object]:
        """Return a valid form's values to save: all for a new object, and the changed ones otherwise."""
        return self._values
