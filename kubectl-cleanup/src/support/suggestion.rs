//! Finds the name that a user may have meant.

/// `did you mean …?`, if one of the names is close.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    closest(name, known, 0.6).map(|close| format!("did you mean `{close}`?"))
}

/// `least` is how alike they must be, from 0 to 1.
pub fn closest<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
    least: f32,
) -> Option<&'a str> {
    let name = name.to_lowercase();
    let likeness =
        |known: &str| similar::TextDiff::from_chars(&name, &known.to_lowercase()).ratio();
    let scored = known.into_iter().map(|known| (likeness(known), known));
    scored.filter(|(score, _)| *score >= least).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}
