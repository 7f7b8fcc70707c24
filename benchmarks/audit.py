"""What `audit` finds in collections of skills: `python3 dev.py bench audit FOLDER...`, each a clone of one.

Every folder with a SKILL.md counts, and equal ones count once. Nothing in them is run.

Held out are github/awesome-copilot, K-Dense-AI/claude-scientific-skills, alirezarezvani/claude-skills and
trailofbits/skills.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from api.upkeep.audit import findings
    from api.upkeep.materials import Material
    from compiler.workspace.trees import read_tree
    from schema.diagnostics import Refusal
    from schema.stored.lock import LockSection
else:
    from agentform.api.upkeep.audit import findings
    from agentform.api.upkeep.materials import Material
    from agentform.compiler.workspace.trees import read_tree
    from agentform.schema.diagnostics import Refusal
    from agentform.schema.stored.lock import LockSection


def main() -> None:
    for top in map(Path, sys.argv[1:]):
        skills: dict[str, Material] = {}
        for folder in sorted(path.parent for path in top.rglob("SKILL.md") if not path.is_symlink()):
            try:
                tree = read_tree(folder, within=top.resolve())
            except Refusal as refusal:
                print(f"Not read: {folder}: {refusal.diagnostics[0].message}")
                continue
            files = {name: folder / name for name in tree.files}
            skills.setdefault(tree.digest, Material(folder.relative_to(top).as_posix(), frozenset(), files))
        found = findings(skills.values(), {}, LockSection())
        print(f"{top.name}: {len({each.resource for each in found})} of {len(skills)} skills have a finding")
        for each in found:
            print(f"  {each.key}:{each.line}: {each.what}: {each.excerpt}")


if __name__ == "__main__":
    main()
