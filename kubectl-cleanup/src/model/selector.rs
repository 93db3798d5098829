//! Reads kubectl's label selectors, which kube can match but not parse.

use anyhow::{Result, bail, ensure};
use kube::core::{Expression, Selector};

pub fn parse_selector(text: &str) -> Result<Selector> {
    // An unset shell variable must not select everything.
    ensure!(!text.trim().is_empty(), "the selector is empty");
    let mut in_set = false;
    let terms = text.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    });
    terms.map(|term| parse_term(term.trim())).collect()
}

fn parse_term(term: &str) -> Result<Expression> {
    if let Some((left, values)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let values = values.split(',').map(value).collect::<Result<_>>()?;
        return match left.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "in"] => Ok(Expression::In(key(name)?, values)),
            [name, "notin"] => Ok(Expression::NotIn(key(name)?, values)),
            _ => bail!("expected `KEY in (…)` or `KEY notin (…)`, not `{term}`"),
        };
    }
    Ok(if let Some((left, right)) = term.split_once("!=") {
        Expression::NotEqual(key(left)?, value(right)?)
    } else if let Some((left, right)) = term.split_once("==").or(term.split_once('=')) {
        Expression::Equal(key(left)?, value(right)?)
    } else if let Some(name) = term.strip_prefix('!') {
        Expression::DoesNotExist(key(name)?)
    } else {
        Expression::Exists(key(term)?)
    })
}

fn key(text: &str) -> Result<String> {
    let text = text.trim();
    let valid =
        text.splitn(2, '/').all(|half| !half.is_empty() && value(half).is_ok_and(|it| it == half));
    ensure!(valid, "`{text}` is not a label's key");
    Ok(text.to_owned())
}

fn value(text: &str) -> Result<String> {
    let text = text.trim();
    ensure!(
        text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)),
        "`{text}` is not a label's value"
    );
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use kube::core::SelectorExt;

    use super::*;

    #[test]
    fn selectors_match_as_in_kubectl() {
        let labels = [("a.io/x", "1"), ("y", "")].map(|(k, v)| (k.to_owned(), v.to_owned())).into();
        let cases = [
            ("a.io/x=1", true),
            ("a.io/x == 1, y=", true),
            ("a.io/x!=1", false),
            ("z!=1,!z,y", true),
            ("a.io/x in (2, 1),z notin (1)", true),
            ("a.io/x notin (1,2)", false),
            ("z", false),
        ];
        for (text, expected) in cases {
            assert_eq!(parse_selector(text).unwrap().matches(&labels), expected, "{text}");
        }
    }

    #[test]
    fn a_malformed_selector_is_refused() {
        for text in ["", " ", "a,", "=1", "a=1=2", "a in 1", "a in (1", "a b", "a>1", "a/b/c"] {
            assert!(parse_selector(text).is_err(), "{text}");
        }
    }
}
