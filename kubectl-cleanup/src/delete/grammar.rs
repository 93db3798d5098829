//! The words of `kubectl delete`. Its messages are kubectl's, which scripts and people know.

use anyhow::{Result, bail, ensure};

use crate::model::check_name;
use crate::support::failure::Failure;

/// From `TYPE[,TYPE...] [NAME...]` or `TYPE/NAME...` to one word for each type or object.
/// `has_selector` is also true for `--all`.
pub fn targets(words: &[String], has_selector: bool) -> Result<Vec<String>> {
    let Some((first, rest)) = words.split_first() else {
        bail!(Failure::new("you must provide one or more resources by argument or filename").hint(
            "as in `delete pod web`, `delete pods,jobs -l team=web` or `delete -f app.yaml`"
        ));
    };
    let has_slashes = words.iter().filter(|word| word.contains('/')).count();
    ensure!(
        has_slashes == 0 || has_slashes == words.len(),
        "there is no need to specify a resource type as a separate argument when passing \
         arguments in resource/name form"
    );
    let types = first.split(',').filter(|it| !it.is_empty());
    let targets: Vec<_> = match rest {
        _ if has_slashes > 0 => words.to_vec(),
        [] => {
            return has_selector
                .then(|| types.map(str::to_owned).collect())
                .ok_or_else(|| no_name().into());
        }
        names => {
            types.flat_map(|of| names.iter().map(move |name| format!("{of}/{name}"))).collect()
        }
    };
    ensure!(!has_selector, "name cannot be provided when a selector is specified");
    for target in &targets {
        let (of, name) = target.split_once('/').unwrap_or_default();
        ensure!(
            !name.contains('/'),
            "arguments in resource/name form may not have more than one slash"
        );
        let is_single = !of.is_empty() && !name.is_empty() && !of.contains(',');
        ensure!(is_single, "arguments in resource/name form must have a single resource and name");
    }
    Ok(targets)
}

pub fn no_name() -> Failure {
    Failure::new("resource(s) were provided, but no name was specified")
        .hint("give a name, `-l SELECTOR` or `--all`")
}

/// A target's type, namespace and name.
pub fn parts(target: &str) -> Result<(&str, Option<&str>, Option<&str>)> {
    let (of, namespace, name) = match Vec::from_iter(target.split('/'))[..] {
        [of] => (of, None, None),
        [of, name] => (of, None, Some(name)),
        [of, namespace, name] => (of, Some(namespace), Some(name)),
        _ => bail!("`{target}` is not TYPE/NAME"),
    };
    namespace.into_iter().chain(name).try_for_each(check_name)?;
    Ok((of, namespace, name))
}

/// The seconds to send, if any. 0 needs `--force`, and is otherwise 1.
pub fn grace_period(given: i64, now: bool, force: bool) -> Result<Option<u32>> {
    ensure!(!now || given == -1, "--now and --grace-period cannot be specified together");
    let given = if now { 1 } else { given };
    ensure!(
        !force || given <= 0,
        "--force and --grace-period greater than 0 cannot be specified together"
    );
    Ok(match given {
        _ if force => Some(0),
        ..0 => None,
        seconds => Some(seconds.clamp(1, u32::MAX.into()) as u32),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_become_targets_as_in_kubectl() {
        let cases = [
            ("cm a b", false, Ok("cm/a cm/b")),
            ("cm,secret a", false, Ok("cm/a secret/a")),
            ("cm/a po/b", false, Ok("cm/a po/b")),
            ("cm,po,", true, Ok("cm po")),
            ("cm", false, Err("no name")),
            ("cm a", true, Err("selector")),
            ("cm/a", true, Err("selector")),
            ("cm cm/a", false, Err("no need")),
            ("cm/a b", false, Err("no need")),
            ("cm/a/b", false, Err("one slash")),
            ("cm,po/a", false, Err("single")),
            ("cm/", false, Err("single")),
        ];
        for (words, has_selector, expected) in cases {
            let found = targets(&Vec::from_iter(words.split(' ').map(String::from)), has_selector);
            match (found, expected) {
                (Ok(found), Ok(expected)) => assert_eq!(found.join(" "), expected),
                (Err(error), Err(part)) => assert!(error.to_string().contains(part), "{error}"),
                (found, _) => panic!("{words}: {found:?}"),
            }
        }
    }

    #[test]
    fn only_force_removes_a_pod_at_once() {
        let cases = [
            ((-1, false, false), Some(None)),
            ((0, false, false), Some(Some(1))),
            ((-1, true, false), Some(Some(1))),
            ((-1, false, true), Some(Some(0))),
            ((30, false, false), Some(Some(30))),
            ((30, false, true), None),
            ((30, true, false), None),
        ];
        for ((given, now, force), expected) in cases {
            assert_eq!(grace_period(given, now, force).ok(), expected);
        }
    }
}
