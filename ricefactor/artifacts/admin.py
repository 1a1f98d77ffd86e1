"""Artifacts in the Django admin."""

from django.contrib import admin

from ricefactor.approvals.admin import ProposalAdmin
from ricefactor.artifacts.models import Artifact, Revision, SeenRevision
from ricefactor.dashboard.admin import ReadOnlyAdmin

admin.site.register(Artifact, ProposalAdmin)
admin.site.register(SeenRevision, ReadOnlyAdmin)


@admin.register(Revision)
class RevisionAdmin(ReadOnlyAdmin):
    """Every submission, including those that were superseded."""

    list_display = ["artifact", "number", "author", "added", "removed", "error_code", "created_at"]
    ordering = ["-pk"]
