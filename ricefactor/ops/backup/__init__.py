"""Backups: one zip file that holds a whole installation, whichever database and storage it uses.

manifest.json            the format's version, the applied migrations and each table's row count
secret_key
database/TABLE.jsonl     a line with the column names, then a line for each row
storage/NAME             screenshots and all else in Django's default storage
home/PATH                the other files in RICEFACTOR_HOME that cannot be made again
"""
