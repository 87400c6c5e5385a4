from api_kit import marked_project, messages, write

from wheelgate import check_api, generate_api

SETTINGS = '[tool.wheelgate.api]\nreference = "docs/api.md"'
CODE = '''
    namespace("math", doc="Arithmetic.")
    unsupported("keras", reason="use something else")

    @export("math.add", "add", deprecated=["plus"])
    def add_(x: int, y=1) -> int:
        """Adds while `x<y` or <script>.

        >>> add(1)
        2
        """

    @export("Box")
    class Box:
        def __init__(self, size=0) -> None: self.size = size
        def __len__(self): ...
        def open(self, *, gently=True):
            """Opens it."""
'''


def test_each_object_is_described_once_under_its_first_name(tmp_path):
    generate_api(marked_project(tmp_path, CODE, SETTINGS))
    page = (tmp_path / "docs/api.md").read_text(encoding="utf-8")
    for part in [
        "## `demo.math`\n\nArithmetic.",
        "### `demo.math.add`\n\n```text\nadd(x: int, y=1) -> int\n```",
        "Adds while `x<y` or \\<script>.\n\n```text\n>>> add(1)\n2\n```",
        "| `demo.add` | [`demo.math.add`](#demomathadd) |",
        "| `demo.plus` (deprecated) |",
        "Box(size=0)\n```\n\nClass. Attributes: `size`. Supports `__len__`.",
        "open(*, gently=True)\n```\n\nOpens it.",
        "- `keras`: use something else",
    ]:
        assert page.count(part) == 1, part


def test_a_changed_docstring_makes_it_stale(tmp_path):
    generate_api(marked_project(tmp_path, CODE, SETTINGS))
    assert check_api(tmp_path).ok
    report = check_api(marked_project(tmp_path, CODE.replace("Opens", "Unlocks"), SETTINGS))
    assert messages(report, "api-stale") == ["the API reference docs/api.md is outdated"]


def test_a_hand_written_page_is_kept(tmp_path):
    write(marked_project(tmp_path, CODE, SETTINGS), {"docs/api.md": "# Mine"})
    assert not generate_api(tmp_path).ok
    assert (tmp_path / "docs/api.md").read_text() == "# Mine"
