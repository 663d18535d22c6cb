"""The Python half of similar-files.ts."""

import difflib
import html
import os

from heddle_executor import context, file, serve, task


@task
def similarity(first, second):
    """How alike two lists of words are, from 0 to 1."""
    return difflib.SequenceMatcher(None, first, second).ratio()


@task
def side_by_side(first, second):
    """An HTML page that shows how two files differ."""
    names = [html.escape(os.path.basename(each["path"])) for each in (first, second)]
    print("Comparing {} with {}".format(*names))
    page = difflib.HtmlDiff(wrapcolumn=80).make_file(read_lines(first), read_lines(second), *names)
    with open(os.path.join(context().dir, "diff.html"), "w", encoding="utf-8") as out:
        out.write(page)
    return file("diff.html")


def read_lines(given):
    with open(given["path"], encoding="utf-8", errors="replace") as text:
        return text.readlines()


if __name__ == "__main__":
    serve()
