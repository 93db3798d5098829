//! Draws trees with lines.

use std::collections::HashMap;

use crate::record::TakenRecord;

/// Deeper levels are not indented further, so that a long chain stays readable.
const MOST_LEVELS: usize = 12;

/// Puts the lines before each node. `depths` has the nodes in reading order, the top level as 0.
pub fn branches(depths: &[usize]) -> Vec<String> {
    // From the end, where it is known at each level whether another node follows.
    let mut has_later = [false; MOST_LEVELS + 1];
    let lines = depths.iter().rev().map(|depth| {
        let depth = MOST_LEVELS.min(*depth);
        let trunks = has_later[..depth].iter().map(|it| if *it { "│  " } else { "   " });
        let line = trunks.chain([if has_later[depth] { "├─ " } else { "└─ " }]).collect();
        has_later[depth..].fill(false);
        has_later[depth] = true;
        line
    });
    let mut lines: Vec<_> = lines.collect();
    lines.reverse();
    lines
}

/// What goes with an object, each below what takes it, and with its depth.
pub fn in_reading_order<'a>(root: &str, taken: &'a [TakenRecord]) -> Vec<(usize, &'a TakenRecord)> {
    let mut below = HashMap::<_, Vec<_>>::new();
    taken.iter().rev().for_each(|it| below.entry(&*it.taken_by).or_default().push(it));
    let mut children =
        |uid: &str, depth| below.remove(uid).into_iter().flatten().map(move |child| (depth, child));
    let (mut ordered, mut unvisited) = (Vec::new(), Vec::from_iter(children(root, 0)));
    while let Some((depth, node)) = unvisited.pop() {
        ordered.push((depth, node));
        unvisited.extend(children(&node.object.uid, depth + 1));
    }
    ordered
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_trunk_goes_on_only_while_a_sibling_follows() {
        let expected = ["├─ ", "│  ├─ ", "│  │  └─ ", "│  └─ ", "└─ ", "   └─ "];
        assert_eq!(super::branches(&[0, 1, 2, 1, 0, 1]), expected);
    }
}
