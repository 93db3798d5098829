//! Holds a step back if the cascade check could not see all that the step may take.

use std::collections::BTreeSet;

use super::HeldBack;
use crate::gate::surroundings::{Gap, Unseen};
use crate::model::{Step, Target, key};
use crate::record::CascadeCheck;
use crate::relations::Graph;
use crate::relations::kinds::{CLAIM, VOLUME};
use crate::relations::reading::{bound_kinds, owned_kinds};

/// `going` is the step's target and all that is known to go with it.
pub(super) fn hold<'a>(
    check: CascadeCheck,
    step: &'a Step,
    going: &[&'a Target],
    gaps: &[Gap],
    graph: &Graph<'a>,
) -> Option<HeldBack> {
    let is_strict = check == CascadeCheck::Strict;
    let refuses_known = is_strict || check == CascadeCheck::Known;
    let takes_dependents = |it: &Target| !step.orphans() || key(it) != key(&step.target);
    let blocks = |gap: &Gap, it: &'a Target| {
        let must_see_any = check != CascadeCheck::Off && (is_strict || gap.is_outage());
        (it.api_type().is_container() && gap.hides_contents_of(it))
            || (must_see_any && takes_dependents(it) && gap.hides_dependents_of(it))
            || ((must_see_any || refuses_known)
                && hides_known(gap, it, takes_dependents(it), graph))
    };
    let blocking: Vec<_> =
        gaps.iter().filter(|gap| going.iter().any(|it| blocks(gap, it))).collect();
    let gap = blocking.iter().find(|gap| gap.is_passing).or(blocking.first())?;

    let is_container = graph.twins(&step.target).any(|it| it.api_type().is_container());
    let verb = if is_container { "holds" } else { "would take along" };
    let problem = if gap.is_passing {
        Some(format!("some objects are kept, since what they take along is not known: {}", gap.why))
    } else if is_strict {
        let refusal = "`--cascade-check=strict` refuses to delete what it cannot see all of";
        Some(format!("{refusal}: {}", gap.why))
    } else {
        refuses_known.then(|| missing_rights(&blocking, is_container))
    };
    let reason = match step.target.object.bound_in() {
        Some(_) => format!("its claim may have a keep mark: {}", gap.why),
        None => format!("what it {verb} is not known: {}", gap.why),
    };
    Some(HeldBack::Unseen { reason, problem })
}

/// Whether it hides a kind that an object is known to take, or the claim whose mark would cover it.
fn hides_known<'a>(
    gap: &Gap,
    object: &'a Target,
    takes_dependents: bool,
    graph: &Graph<'a>,
) -> bool {
    let (of, cluster) = (object.api_type(), object.cluster());
    let owned = owned_kinds(of).iter().copied().filter(|_| takes_dependents);
    let bound = bound_kinds(of).map(|(kind, _)| kind);
    let bound =
        bound.filter(|it| it.resource != VOLUME.resource || graph.may_have_a_volume(object));
    owned.chain(bound).any(|kind| gap.hides(kind, cluster, object.namespace()))
        || object.object.bound_in().is_some_and(|it| gap.hides(CLAIM, cluster, Some(it)))
}

fn missing_rights(gaps: &[&Gap], is_container: bool) -> String {
    const NAMED: usize = 12;
    let refused = gaps.iter().filter(|gap| !matches!(gap.of, Unseen::Group(_)));
    let types = BTreeSet::from_iter(refused.filter_map(|gap| gap.of.name()));
    let mut named: Vec<_> = types.iter().take(NAMED).cloned().collect();
    named.extend((types.len() > NAMED).then(|| format!("{} more", types.len() - NAMED)));
    let way_out = if is_container { "" } else { ", or `--cascade-check=warn` to accept the risk" };
    let need = match named.is_empty() {
        true => String::new(),
        false => format!("; they need the right to list {}{way_out}", named.join(", ")),
    };
    format!(
        "some objects are kept, since what goes with them cannot be seen{need}: {}",
        gaps[0].why
    )
}
