"""The experiments' scripts, run with a test's own method in place of the paper's."""

import pytest

from experiments import mffd, unseen_bearings


def run_experiment(method, arguments, studies_of=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mffd, "method_for", lambda preset: method)
        patch.setattr(mffd, "studies_of", studies_of)
        mffd.main([str(argument) for argument in arguments])


def run_unseen(plain, deep, arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unseen_bearings, "plain", plain)
        patch.setattr(unseen_bearings, "deep", deep)
        unseen_bearings.main([str(argument) for argument in arguments])
