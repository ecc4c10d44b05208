"""Files to submit or publish: polygons, workbooks, map sheets, figures and methods."""
