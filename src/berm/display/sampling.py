"""How a fit was sampled, for summaries and reports. It rests on the draws' own record, not on what was asked for."""

from berm.display.wording import counted
from berm.model.posterior import Sampled

_LENGTHS = ("iter", "warmup", "thin")


def sampler_text(fit: Sampled) -> str:
    """The back end and its method, with the method's controls."""
    if fit.draws.are_independent:
        return f"No sampler ran: these are {fit.draws.sampler}."
    controls = "; ".join(_controls(_settings(fit)))
    return f"Back end: {fit.backend}{_by_method(fit)}{f' ({controls})' * bool(controls)}."


def sampling_facts(fit: Sampled) -> list[tuple[str, str]]:
    """The summary's lines on the draws."""
    sampling, settings = fit.sampling, _settings(fit)
    chains, seed = counted(sampling.chains, "chain") + ", each" * (sampling.chains > 1), f"seed = {sampling.seed}"
    if fit.draws.are_independent:
        lines = [f"{fit.ndraws} independent draws; {seed}"]
    elif "warmup" in settings:
        lengths = " ".join(f"{name} = {settings[name]};" for name in _LENGTHS)
        lines = [f"{chains} with {lengths}", f"total post-warmup draws = {fit.ndraws}; {seed}"]
    else:
        lines = [f"{chains} with {sampling.draws} draws;", f"total draws = {fit.ndraws}; {seed}"]
    if fit.pooled:
        lines.append(f"pooled over {len(fit.pooled)} imputed data sets; Rhat and ESS are the worst in any one")
    if fit.spec.prior_only:
        lines.append("from the PRIOR alone: the response was ignored")
    return [("" if i else "Draws", line) for i, line in enumerate(lines)]


def sampling_paragraph(fit: Sampled) -> str:
    """For a Method section."""
    sampling, settings = fit.sampling, _settings(fit)
    if fit.draws.are_independent:
        return f"We took {fit.ndraws:,} {fit.draws.sampler} (seed {sampling.seed})."
    details, length = [*_controls(settings), f"seed {sampling.seed}"], counted(sampling.draws, "kept draw")
    if "warmup" in settings:
        length, thinned = counted(int(settings["iter"]), "iteration"), [f"thinned by {settings['thin']}"]
        details = [f"{settings['warmup']:,} of them warm-up", *thinned * (settings["thin"] > 1), *details]
    return (
        f"We sampled the {'prior' if fit.spec.prior_only else 'posterior'} with the {fit.backend} back end"
        f"{_by_method(fit)}. We ran {counted(sampling.chains, 'chain')} of {length} ({'; '.join(details)}), "
        f"which gave {counted(fit.ndraws, 'draw')}."
    )


def _settings(fit: Sampled) -> dict[str, float]:
    """Of a pooled fit, those that all its parts used."""
    first, *others = (part.draws.settings for part in fit.pooled or (fit,))
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


def _controls(settings: dict[str, float]) -> list[str]:
    return [f"{name} = {value:.10g}" for name, value in settings.items() if name not in _LENGTHS]


def _by_method(fit: Sampled) -> str:
    return f", by {fit.draws.sampler}" if fit.draws.sampler else ""
