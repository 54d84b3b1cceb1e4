"""The doctor's checks against real providers, which cost money. Only `./scripts/test --live` runs this.

It takes the models that are named, or else one of each provider whose key is in the environment.
"""

import os
import sys
import tempfile

from dline_jupyter.errors import DlineError
from dline_jupyter.providers.catalogue import BY_NAME
from dline_jupyter.providers.choice import vendor_keys
from dline_jupyter.views.panels.checkup import checkup
from tests.checkups import examined, failures
from tests.sessions import Desk


def passes(model):
    desk = Desk(model=model)
    try:
        findings = examined(desk)
        print(checkup(desk.report.endpoint(), list(findings.values()), "auto").text, end="\n\n")
        return not failures(findings)
    except DlineError as error:
        print(f"{model}: {error}")
        return False
    finally:
        desk.session.runtime.close()


def main(models):
    models = models or [BY_NAME[name].models[0] for name in vendor_keys()]
    if not models:
        return "No provider's key is set. Set one, or name models: ./scripts/test --live azure:gpt-6.2-sol"
    print(f"Making real requests to {', '.join(models)}.", end="\n\n")
    with tempfile.TemporaryDirectory() as home:
        os.environ["DLINE_HOME"] = home
        results = [passes(model) for model in models]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
