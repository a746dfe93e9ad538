"""Settings for reading a dataset. Each is a command-line flag and a field of an upload."""

from pipelines.formats.variant_options import VariantFileOptions


class ReadOptions(VariantFileOptions):
    pass
