"""Answer quality on DAEval: the whole agent beside a bare loop, with the same model and the same scoring."""
