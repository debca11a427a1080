import subprocess
import sys


def test_importing_the_server_without_its_extra_says_what_to_install():
    program = "import sys; sys.modules['ag_ui'] = None; import relay_actors.server"
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert "pip install 'relay-actors[server]'" in ran.stderr
