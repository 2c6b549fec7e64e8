"""A report in a format, as the command line writes it."""

from ncfair.report.views import render as views


def render(report, format, **options):
    return views.render(report._document, format, **options)
