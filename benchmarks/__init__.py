"""ivlib beside Kaldi and scikit-learn. Run `python -m benchmarks --help` from the top of a checkout."""
