"""Saving, loading and editing model files."""

import json
import zipfile

import sapwood
from sapwood._storage import archive


def round_trip(model, file):
    sapwood.save(model, file)
    return sapwood.load(file)


def rewrite(file, edit, compression=zipfile.ZIP_STORED, reseal=True):
    """Change the members as someone would who knows the format."""
    with zipfile.ZipFile(file) as old:
        members, comment = {name: old.read(name) for name in old.namelist()}, old.comment
    edit(members)
    with zipfile.ZipFile(file, "w", compression) as new:
        for name, data in members.items():
            new.writestr(name, data)
        new.comment = archive._seal(new) if reseal else comment


def rewrite_document(file, edit, **options):
    def edit_members(members):
        document = json.loads(members["model.json"])
        edit(document)
        members["model.json"] = json.dumps(document)

    rewrite(file, edit_members, **options)
