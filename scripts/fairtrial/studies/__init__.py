"""Private. Each kind of study is one folder, behind `config.study.Study`. load.py picks the kind."""
