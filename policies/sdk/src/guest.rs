//! The only code that touches the generated bindings.

use std::marker::PhantomData;

use crate::host::{Host, Pages};
use crate::{Answer, Object, Outcome, Policy, Run};
use bindings::exports::kubectl_cleanup::policy::policy as exported;
use bindings::kubectl_cleanup::policy::host as imported;

pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        pub_export_macro: true,
        export_macro_name: "export_guest",
    });
}

pub struct Exported<P>(PhantomData<P>);

impl<P: Policy> exported::Guest for Exported<P> {
    fn describe() -> String {
        report_panics();
        crate::describe::<P>().to_string()
    }

    fn evaluate(request: String) -> exported::Answer {
        report_panics();
        match Run::evaluate::<P>(&RealHost, &request) {
            Ok(Answer::Done) => exported::Answer::Done,
            Ok(Answer::Waiting(reason)) => exported::Answer::Waiting(reason),
            Err(error) => exported::Answer::Failed(format!("{error:#}")),
        }
    }
}

/// Without this, a panic is a bare trap with no message and no position.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| imported::log(&panic.to_string())));
}

struct RealHost;

impl Host for RealHost {
    fn list(&self, query: &str) -> Pages {
        let listing = imported::Listing::new(query);
        let pages = std::iter::from_fn(move || listing.next_page().transpose());
        Box::new(pages.map(|page| Ok(page?.into_iter().map(Object::from).collect())))
    }

    fn discover(&self, cluster: &str) -> Result<String, String> {
        imported::discover(cluster)
    }

    fn propose(&self, step: &str) -> u32 {
        imported::propose(step)
    }

    fn outcome_of(&self, step: &str) -> Option<Outcome> {
        imported::outcome_of(step).map(|outcome| match outcome {
            imported::Outcome::Planned => Outcome::Planned,
            imported::Outcome::Done => Outcome::Done,
            imported::Outcome::Terminating => Outcome::Terminating,
            imported::Outcome::Skipped => Outcome::Skipped,
            imported::Outcome::Failed => Outcome::Failed,
        })
    }

    fn protect(&self, object: u32, reason: &str) {
        imported::protect(object, reason);
    }

    fn keep(&self, object: u32, reason: &str) {
        imported::keep(object, reason);
    }

    fn note(&self, text: &str) {
        imported::note(text);
    }

    fn warn(&self, text: &str) {
        imported::warn(text);
    }

    fn problem(&self, text: &str) {
        imported::problem(text);
    }

    fn wake_at(&self, time: &str) {
        imported::wake_at(time);
    }

    fn split(&self, part: &str, optional: bool) {
        imported::split(part, optional);
    }
}

impl From<imported::Object> for Object<String> {
    fn from(object: imported::Object) -> Self {
        let imported::Object { handle, name, namespace, uid, terminating, fields } = object;
        Object { handle, name, namespace, uid, terminating, fields }
    }
}
