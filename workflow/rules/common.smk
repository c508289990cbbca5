import sys
from pathlib import Path

# A checkout runs the package beside it, whichever copy is installed.
SCRIPTS = Path(workflow.basedir, "scripts")
if (SCRIPTS / "fairtrial").is_dir():
    sys.path.insert(0, str(SCRIPTS))

from fairtrial.bridge import Bridge

# Checks the config, and plans every file. There is no `configfile:`, which would mix config.yaml's studies into others.
bridge = Bridge(workflow, config)

STORE = str(bridge.layout.store)
STUDY = str(bridge.layout.output / "{study}")


wildcard_constraints:
    study=bridge.study_pattern,
    key="[0-9a-f]+",
