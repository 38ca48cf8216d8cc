"""How a fit was sampled, for summaries and reports. It rests on the draws' own record, not on what was asked for."""

from typing import NamedTuple

from berm.display.wording import counted
from berm.model.posterior import Sampled

_LENGTHS = ("iter", "warmup", "thin")


class PlanRecord(NamedTuple):
    """What sampled a fit, and why. The reason is empty in a fit that berm 0.2.0 saved."""

    backend: str
    sampler: str
    reason: str


def plan_of(fit: Sampled) -> PlanRecord:
    reasons = dict.fromkeys(part.draws.reason for part in fit.pooled or (fit,))
    return PlanRecord(fit.backend, fit.draws.sampler, "; ".join(filter(None, reasons)))


def reason_text(fit: Sampled) -> str:
    reason = plan_of(fit).reason
    return f"The method was chosen because {reason}." if reason else ""


def sampler_text(fit: Sampled) -> str:
    """The back end and its method, with the method's controls."""
    if fit.draws.are_independent:
        return f"No sampler ran: these are {fit.draws.sampler}."
    controls = "; ".join(_controls(_settings(fit)))
    return f"Back end: {fit.backend}{_by_method(fit)}{f' ({controls})' * bool(controls)}.{_raised(fit)}"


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
    # All of berm's own samplers go by the name "collapsed", which in a paper would misdescribe NUTS.
    is_own = fit.backend == "collapsed"
    backend, reason = ("berm's own", reason_text(fit)) if is_own else (f"the {fit.backend}", "")
    return (
        f"We sampled the {'prior' if fit.spec.prior_only else 'posterior'} with {backend} back end"
        f"{_by_method(fit)}. {f'{reason} ' * bool(reason)}We ran {counted(sampling.chains, 'chain')} of {length} "
        f"({'; '.join(details)}), which gave {counted(fit.ndraws, 'draw')}.{_raised(fit)}"
    )


def _settings(fit: Sampled) -> dict[str, float]:
    """Of a pooled fit, those that all its parts used."""
    first, *others = (part.draws.settings for part in fit.pooled or (fit,))
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


def _raised(fit: Sampled) -> str:
    """Why the warm-up is longer than was asked for, if it is."""
    parts = fit.pooled or (fit,)
    if not (raised := [part for part in parts if part.draws.settings.get("warmup", 0) > part.sampling.warmup]):
        return ""
    where = f" in {len(raised)} of the data sets, to at most" if fit.pooled else " to"
    return (
        f" After divergent transitions, adapt_delta was raised{where} "
        f"{max(part.draws.settings['adapt_delta'] for part in raised):.10g}, and all earlier draws became warm-up."
    )


def _controls(settings: dict[str, float]) -> list[str]:
    return [f"{name} = {value:.10g}" for name, value in settings.items() if name not in _LENGTHS]


def _by_method(fit: Sampled) -> str:
    return f", by {fit.draws.sampler}" if fit.draws.sampler else ""
