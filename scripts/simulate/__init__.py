"""How often verdicts are wrong, where the truth is known: PYTHONPATH=scripts python -m simulate --help"""
