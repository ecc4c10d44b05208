"""Read and validate input files, and write results."""

from hsgeo.runtime.gdal_environment import remove_foreign_variables

remove_foreign_variables()
