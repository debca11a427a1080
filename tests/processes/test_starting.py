"""What a process is given, and how its end becomes the agent's."""

import json
import tomllib

import pytest
from pydantic import BaseModel

from relay_actors import Budget, Exited, Settings
from relay_actors.processes import ClaudeCode, Codex, Command, cli_agent
from tests.processes.support import PATIENCE, codex_turn, emitted, init, python, result, returns, thread
from tests.processes.support import delegates as calls_a_tool


class Job(BaseModel):
    path: str
    depth: int = 1


async def test_a_command_gets_json_on_stdin_and_its_stdout_is_the_result(start):
    agent = await start(Command(python("import json; print(json.loads(input()))")), Job(path="é; rm"), input=Job)

    assert await agent.wait_for_exit(PATIENCE) == Exited("completed", code=0)
    assert await agent.result() == "{'path': 'é; rm', 'depth': 1}\n"


async def test_prompt_turns_the_input_into_what_the_program_is_given(start, stand_in):
    cli = stand_in([init(), result("ok")])
    await start(ClaudeCode(executable=cli.path), Job(path="a.py"), input=Job, prompt=lambda job: f"Review {job.path}")
    assert (await cli.run())["stdin"] == "Review a.py"


async def test_no_shell_sees_the_arguments(start, stand_in, tmp_path):
    cli = stand_in([])
    await start(Command([cli.path, "$HOME; echo *", ""], cwd=tmp_path))

    run = await cli.run()
    assert (run["argv"], run["cwd"]) == (["$HOME; echo *", ""], str(tmp_path.resolve()))


@pytest.mark.parametrize(
    ("worker", "env", "key"),
    [
        ({"OPENAI_API_KEY": "openai"}, {}, "openai"),
        ({"OPENAI_API_KEY": "openai", "CODEX_API_KEY": "codex"}, {}, "codex"),
        ({"CODEX_API_KEY": "codex"}, {"OPENAI_API_KEY": "given"}, "given"),
        ({"OPENAI_API_KEY": "openai"}, {"CODEX_API_KEY": ""}, ""),
    ],
)
async def test_codex_gets_its_key_and_base_url_where_it_reads_them(start, stand_in, monkeypatch, worker, env, key):
    for name, value in (worker | {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}).items():
        monkeypatch.setenv(name, value)
    cli = stand_in([])
    await start(Codex(executable=cli.path, env=env), "Go")

    run = await cli.run()
    assert run["env"]["CODEX_API_KEY"] == key
    assert 'openai_base_url="http://127.0.0.1:1/v1"' in run["argv"]


@pytest.mark.parametrize(("cli_type", "key"), [(ClaudeCode, "ANTHROPIC_API_KEY"), (Codex, "CODEX_API_KEY")])
async def test_the_environment_is_an_allow_list_and_argv_has_no_secret_or_prompt(
    start, stand_in, monkeypatch, server, cli_type, key
):
    worker = {"RELAY_URL": server.url, "DATABASE_PASSWORD": "x", "WANTED": "yes"}
    for name, value in (worker | {"ANTHROPIC_API_KEY": "secret-1", "CODEX_API_KEY": "secret-2"}).items():
        monkeypatch.setenv(name, value)
    cli = stand_in([])
    await start(cli_type(executable=cli.path, env={"GIVEN": "secret-3"}, pass_env=["WANTED"]), "--help me")

    run = await cli.run()
    watched = {*worker, "ANTHROPIC_API_KEY", "CODEX_API_KEY", "GIVEN", "PATH"}
    assert watched & run["env"].keys() == {key, "WANTED", "GIVEN", "PATH"}
    assert server.url not in json.dumps(run)
    assert run["stdin"] == "--help me"
    for hidden in ("secret-", run["env"]["RELAY_MCP_TOKEN"], "--help", "dangerous", "bypass"):
        assert hidden not in " ".join(run["argv"])


def after(argv, flag):
    return argv[argv.index(flag) + 1]


async def test_claude_is_pointed_at_its_endpoint_with_its_permission_checks_on(start, stand_in):
    cli = stand_in([])
    await start(
        ClaudeCode(executable=cli.path, model="m", allowed_tools=["Bash(git diff *)"], args=["--max-turns", "3"])
    )

    run = await cli.run()
    server = json.loads(after(run["argv"], "--mcp-config"))["mcpServers"]["relay"]
    assert (server["url"], server["headers"]) == (
        run["env"]["RELAY_MCP_URL"],
        {"Authorization": "Bearer ${RELAY_MCP_TOKEN}"},
    )
    flags = ("--permission-mode", "--allowedTools", "mcp__relay", "--model", "--max-turns")
    assert [after(run["argv"], flag) for flag in flags] == ["default", "mcp__relay", "Bash(git diff *)", "m", "3"]


async def test_codex_is_pointed_at_its_endpoint_with_its_sandbox_on(start, stand_in):
    cli, instructions = stand_in([thread(), *codex_turn("ok")]), 'Say "é😀".\n\\ \x7f'
    await start(Codex(executable=cli.path, instructions=instructions))

    argv, env = (run := await cli.run())["argv"], run["env"]
    config = tomllib.loads("\n".join(argv[at + 1] for at, word in enumerate(argv) if word == "--config"))
    server = config["mcp_servers"]["relay"]
    assert (server["url"], server["bearer_token_env_var"]) == (env["RELAY_MCP_URL"], "RELAY_MCP_TOKEN")
    assert (after(argv, "--sandbox"), config["developer_instructions"]) == ("read-only", instructions)


async def test_an_exit_code_and_the_end_of_stderr_reach_the_waiter(start, stand_in):
    agent = await start(Command([stand_in(["half", {"stderr": "disk full"}, {"exit": 3}]).path]))
    assert await agent.wait_for_result(PATIENCE) == Exited("failed", "the process exited with code 3: disk full", 3)


async def test_a_missing_program_fails_with_its_name(start, tmp_path):
    exit = await (await start(Command([tmp_path / "absent"]))).wait_for_exit(PATIENCE)

    assert (exit.cause, exit.code) == ("failed", None)
    assert "could not be started" in exit.error
    assert "absent" in exit.error


@pytest.mark.parametrize("options", [{"result": Job}, {"spawn": {"result_schema": Job}}])
async def test_text_is_never_taken_for_a_required_result(play, options):
    agent, exit = await play(ClaudeCode, [init(), result('{"path": "a.py"}')], **options)

    assert (exit.cause, exit.code) == ("failed", 0)
    assert "submit_result" in exit.error
    assert await agent.wait_for_result() == exit


async def test_a_large_input_that_the_program_never_reads_does_not_hang_it(start):
    agent = await start(Command(python("print('done')")), "x" * 1_000_000)
    assert await agent.result(PATIENCE) == "done\n"


class TestWithSmallPayloads:
    @pytest.fixture
    async def relay(self, connect):
        return await connect(settings=Settings(max_payload_bytes=20_000))

    async def test_an_event_that_is_too_large_is_cut_and_the_run_goes_on(self, play):
        agent, _ = await play(ClaudeCode, [init(), calls_a_tool("a", "x"), returns("a", "y" * 50_000), result("ok")])

        assert await agent.result() == "ok"
        [completed] = await emitted(agent, "tool.completed")
        assert completed["truncated"]
        assert completed["value"].startswith("yyy")

    @pytest.mark.parametrize("source", ["print('y' * 500_000)", "print('\\n' * 15_000)"])
    async def test_stdout_that_is_too_large_is_a_failure_and_not_a_cut_result(self, start, source):
        exit = await (await start(Command(python(source)))).wait_for_result(PATIENCE)

        assert (exit.cause, exit.code) == ("failed", 0)
        assert "max_payload_bytes" in exit.error


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda app: Command("ls -l"), "no shell splits it"),
        (lambda app: Command([]), "needs a program"),
        (lambda app: Command(["ls"], pass_env=["RELAY_URL"]), "never given RELAY_URL"),
        (lambda app: Codex(env={"RELAY_URL": "redis://"}), "never given RELAY_URL"),
        (lambda app: Codex(env={"PORT": 1}), "must be strings"),
        (lambda app: ClaudeCode(allowed_tools="Read"), "list of strings"),
        (lambda app: ClaudeCode(grace=-1), "zero or more"),
        (lambda app: cli_agent(app, "a", ["ls"]), "needs a ClaudeCode"),
        (lambda app: cli_agent(app, "a", Codex(), spawns="b"), "list of handles"),
    ],
)
def test_a_mistake_in_the_definition_is_refused_at_once(app, make, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        make(app)


@pytest.mark.parametrize("trusted", [False, True])
async def test_claude_reads_the_settings_of_its_folder_only_if_that_is_trusted(start, stand_in, trusted):
    cli = stand_in([])
    await start(ClaudeCode(executable=cli.path, **{"trust_folder": True} if trusted else {}))
    assert ("--setting-sources user" in " ".join((await cli.run())["argv"])) is not trusted


async def test_output_that_is_not_utf_8_fails_the_agent(start):
    agent = await start(Command(python(r"import sys; sys.stdout.buffer.write(b'caf\xe9')")))
    exited = await agent.wait_for_exit(PATIENCE)
    assert exited.cause == "failed"
    assert "not UTF-8, at byte 3" in exited.error


async def test_the_secrets_of_a_process_stay_out_of_its_log(start):
    env = {"SHOP_API_KEY": "hidden-key", "DATABASE": "postgres://shop:hidden-word@db/shop", "REGION": "north-west"}
    shown = f"[os.environ[name] for name in {[*env, 'RELAY_MCP_TOKEN']}]"
    agent = await start(Command(python(f"import os, sys; sys.exit(' '.join({shown}))"), env=env))

    exited = await agent.wait_for_exit(PATIENCE)
    assert exited.error.endswith("[redacted] postgres://shop:[redacted]@db/shop north-west [redacted]")
    assert "hidden" not in str([event.to_json() async for event in agent.events(follow=False)])


async def test_under_a_budget_in_usd_a_program_that_reports_no_cost_is_not_started(start, stand_in):
    cli = stand_in([thread(), *codex_turn("ok", tokens=1000)])
    agent = await start(Codex(executable=cli.path), spawn={"budget": Budget(usd=1)})
    assert "price=lambda usage" in (await agent.wait_for_exit(PATIENCE)).error
    assert cli.count == 0


async def test_a_programs_price_counts_against_the_budget(start, stand_in):
    cli = stand_in([thread(), *codex_turn("ok", tokens=1000)])
    program = Codex(executable=cli.path, price=lambda usage: usage.tokens / 4000)
    agent = await start(program, spawn={"budget": Budget(usd=1)})
    assert (await agent.result(PATIENCE), (await agent.status()).usage.usd) == ("ok", 0.25)


@pytest.mark.parametrize(("cost", "cause"), [(0.5, "completed"), (0, "failed")])
async def test_under_a_budget_in_usd_claude_must_report_what_its_tokens_cost(play, cost, cause):
    moves = [init(), result("ok", usage={"input_tokens": 1000}, total_cost_usd=cost)]
    _, exited = await play(ClaudeCode, moves, spawn={"budget": Budget(usd=1)})
    assert exited.cause == cause
