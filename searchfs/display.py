"""Results as text."""

from typing import Any

from searchfs.evaluation.table import listing


def result_text(result: Any) -> str:
    findings, setup = result.findings, result.findings.setup
    engine = f"refitted, because {findings.why_refitted}" if findings.why_refitted else findings.engine
    return (
        f"{result.n_features} features: {listing(result.features)}\n"
        f"{setup.metric_name} {setup.sign * result.loss:.4g} on {setup.folds_name} "
        f"(constant predictor {setup.sign * setup.constant_loss:.4g}); a search loss is optimistic\n"
        f"{result.n_evals:,} evaluations by {findings.strategy_name}, {engine}; {result.stop_reason}"
    )
