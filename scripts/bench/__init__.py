"""Speed comparisons with peers: PYTHONPATH=scripts python -m bench --help"""
