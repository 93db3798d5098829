//! Lets the user strike steps from a plan in an editor, as `git rebase -i` does.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

const HEADER: &str = "\
# Delete the lines that you do not want, then save and quit.
# The rest is carried out at once. To approve nothing, delete every line.
# Steps that go only together, such as a Job and its Pods, all stay if one does.

";
/// Stands between what names a step and its reason.
pub const BEFORE_REASON: &str = " # ";

/// For each line, whether it has remained. `None` if the file was not saved: the user may only
/// have looked, or the editor may have opened a window and returned.
pub fn strike_from(lines: &str) -> Result<Option<Vec<bool>>> {
    let mut file = tempfile::Builder::new().prefix("cleanup-plan-").suffix(".txt").tempfile()?;
    write!(file, "{HEADER}{lines}")?;
    file.as_file().set_modified(SystemTime::UNIX_EPOCH)?;
    let path = file.into_temp_path();
    edit(&path)?;
    if path.metadata()?.modified()? == SystemTime::UNIX_EPOCH {
        return Ok(None);
    }
    remaining(lines, &std::fs::read_to_string(&path)?).map(Some)
}

fn edit(path: &Path) -> Result<()> {
    let mut settings = ["KUBE_EDITOR", "EDITOR", "VISUAL"].into_iter().flat_map(std::env::var);
    let fallback = if cfg!(windows) { "notepad" } else { "vi" };
    let editor = settings.find(|it| !it.trim().is_empty()).unwrap_or(fallback.to_owned());
    let words = shlex::split(&editor).unwrap_or_default();
    let (program, arguments) =
        words.split_first().with_context(|| format!("the editor `{editor}` is no command"))?;
    // Standard output may be a pipe that waits for the report.
    let status = Command::new(program).args(arguments).arg(path).stdout(io::stderr()).status();
    let status = status.with_context(|| format!("cannot start the editor `{editor}`"))?;
    ensure!(status.success(), "the editor `{editor}` failed ({status})");
    Ok(())
}

fn remaining(offered: &str, edited: &str) -> Result<Vec<bool>> {
    // Steps that read the same cannot be told apart, so they stay unless all remain.
    let mut missing = HashMap::<_, usize>::new();
    offered.lines().for_each(|line| *missing.entry(words(line)).or_default() += 1);
    for (line, number) in edited.trim_start_matches('\u{feff}').lines().zip(1..) {
        let words = words(line);
        let is_struck =
            |first: &&str| first.starts_with('#') || ["d", "drop", "keep"].contains(first);
        match missing.get_mut(&words) {
            Some(count) => *count = count.saturating_sub(1),
            None if words.first().is_none_or(is_struck) => {}
            None => bail!("line {number}, `{:.100}`, is no step of the plan", words.join(" ")),
        }
    }
    Ok(offered.lines().map(|line| missing[&words(line)] == 0).collect())
}

fn words(line: &str) -> Vec<&str> {
    line.split(BEFORE_REASON).next().unwrap_or_default().split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::remaining;

    const PLAN: &str = "delete  a  pod/x  # old\ndelete  b  pod/x  # old\n";

    #[test]
    fn a_line_remains_however_it_was_saved() {
        let cases = [
            (PLAN, [true, true]),
            ("", [false, false]),
            ("\u{feff}delete b pod/x # other words\r\n\r\n", [false, true]),
            ("\tdelete\ta pod/x\n#delete b pod/x", [true, false]),
            ("# delete  a  pod/x  # old\ndrop  b  pod/x  # old", [false, false]),
            ("delete a pod/x\ndelete a pod/x", [true, false]),
        ];
        for (edited, expected) in cases {
            assert_eq!(remaining(PLAN, edited).unwrap(), expected, "{edited:?}");
        }
    }

    #[test]
    fn a_line_that_was_not_offered_is_refused() {
        let error = remaining(PLAN, "\ndelete c pod/x").unwrap_err();
        assert_eq!(error.to_string(), "line 2, `delete c pod/x`, is no step of the plan");
    }

    #[test]
    fn steps_that_read_the_same_stay_together() {
        let plan = "patch pod/x # one\npatch pod/x # two\n";
        assert_eq!(remaining(plan, "patch pod/x # two").unwrap(), [false, false]);
    }
}
