import sqlite3
from contextlib import closing


def zero_the_page_of(node, table):
    node.stop()
    with closing(sqlite3.connect(node.settings.sqlite_file)) as database:
        [(page, size)] = database.execute(
            "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?", [table]
        )
    with node.settings.sqlite_file.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
