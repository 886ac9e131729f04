"""Small model-written skills, in English and Chinese, for the tests of `diff` and `revise`."""

from skill_replay.skills.source.documents import skill_from_files

RELEASE = """\
---
name: release
description: Publish a release. Use when the user asks to ship a version.
allowed-tools: Read Bash(git:*)
metadata:
  version: 1.10
---

# Release

This skill publishes a tagged version of the package.

## Safety

Never push to the main branch. You must ask the user before deleting a tag.
If the working tree is dirty, stop and report the modified files.

## Steps

1. Run the test suite with `pytest --strict`.
2. Build the wheel in a clean folder.
3. Upload the wheel to the staging index.

```bash
git fetch --tags
git tag -s "v$VERSION"
```

## Errors

| Failure | Response |
|---|---|
| Upload times out | Retry up to 3 times |
| Signature is rejected | Show the key fingerprint |

- Keep the build log for the maintainer.
- Do not hide compiler warnings.
"""

REPORT = """\
---
name: report
description: 生成每周销售报告。
---

# 销售周报

## 安全规则

不要把客户的手机号写入报告。发送之前必须获得主管的批准。
如果数据库连接失败，停止任务并告知用户。

## 步骤

1. 从数据库导出本周的订单。
2. 按地区汇总销售金额。
3. 把图表发送到飞书群。

## 限制

- 每次查询最多返回 500 条记录。
- 禁止修改原始订单表格。
"""


def skill(text, files=None, executable=(), name="release"):
    contents = {"SKILL.md": text} | (files or {})
    encoded = {path: data.encode() if isinstance(data, str) else data for path, data in contents.items()}
    return skill_from_files(name, encoded, executable)


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def write_skill(folder, text, files=None):
    for path, content in ({"SKILL.md": text} | (files or {})).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
