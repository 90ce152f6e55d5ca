"""This package reads and writes CSV files and workbooks, in the many forms in which people save them.

Each folder uses only those that are listed before it:

- `cells` parses the text of one cell: a number, a time or a heading.
- `files` turns a file or a data frame into sheets of CSV text, and writes CSV.
- `structure` finds the table on a sheet: its header, its columns and its timestamps.
- `lab` reads a lab's tables as lab results, and `process` reads a historian's tables as readings.

Only `process`, `files.readings_csv` and the reading of Parquet and of frames import polars.
The daemon must not load it.
"""
