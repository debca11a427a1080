"""The site has only docs/, so a link to another file of the repository becomes that file's path."""

import posixpath
import re


def on_page_markdown(markdown, page, **_):
    def unlinked(link):
        path = posixpath.normpath(posixpath.join("docs", posixpath.dirname(page.file.src_uri), link["path"]))
        if path.startswith("docs/"):
            return link[0]
        return f"`{path}`" if link["text"].startswith("`") else f"{link['text']} (`{path}`)"

    return re.sub(r"\[(?P<text>[^\]]+)\]\((?P<path>\.\./[^)#]+)[^)]*\)", unlinked, markdown)
