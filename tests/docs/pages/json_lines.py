import json

APP = """
from relay_actors import App

app = App()

@app.agent("payer")
async def payer(ctx) -> list:
    return [await ctx.ask("Pay?"), await ctx.ask("When?", type=dict[str, int])]
"""


async def walk(page):
    (page.folder / "payer.py").write_text(APP)
    shown = json.loads(await page.take("user.approval"))
    (page.folder / "answers").write_text(await page.take("objectResponse"))
    answer_each_question = """
        coproc relay-actors run payer --name payer --app payer --json-io
        exec 3<answers 4<&"${COPROC[0]}"
        while read -r line <&4; do
            echo "$line"
            if [[ $line == *'"type":"ask"'* ]]; then read -r answer <&3; echo "$answer" >&"${COPROC[1]}"; fi
        done
    """
    lines = {line["event"]: line for line in map(json.loads, (await page.sh(answer_each_question)).splitlines())}
    assert lines["user.approval"] | {name: shown[name] for name in ("messageId", "timestamp", "questionId")} == shown
    assert lines["assistant.completion"]["metadata"]["data"] == [True, {"hour": 9}]
