"""An Excel workbook in which every survival curve is a live formula."""
