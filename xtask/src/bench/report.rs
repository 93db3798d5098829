//! Figures, printed as the rows of Markdown tables.

/// One figure from each repeat.
#[derive(Default, Clone)]
pub struct Series(pub Vec<f64>);

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

pub fn heading(title: &str) {
    println!("\n## {title}\n\n| Figure | Measured | Target | Met |\n|---|---|---|---|");
}

impl Series {
    pub fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    /// The ratios within each repeat. A divisor that was measured once stands for all.
    pub fn over(&self, divisor: &Self) -> Self {
        Self(self.0.iter().zip(divisor.0.iter().cycle()).map(|(a, b)| a / b).collect())
    }

    pub fn show(&self, label: &str, unit: &str) {
        println!("| {label} | {} | | |", self.summary(unit));
    }

    pub fn judge(&self, label: &str, unit: &str, target: Target) {
        let [_, median, _] = self.range();
        let (bound, limit, met) = match target {
            Target::AtMost(limit) => ("at most", limit, median <= limit),
            Target::AtLeast(limit) => ("at least", limit, median >= limit),
        };
        let met = if met { "yes" } else { "**no**" };
        println!("| {label} | {} | {bound} {} {unit} | {met} |", self.summary(unit), round(limit));
    }

    fn summary(&self, unit: &str) -> String {
        let [least, median, most] = self.range().map(round);
        match self.0.len() {
            1 => format!("{median} {unit}"),
            _ => format!("{median} {unit} ({least} to {most})"),
        }
    }

    fn range(&self) -> [f64; 3] {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        [sorted[0], f64::midpoint(sorted[last / 2], sorted[last.div_ceil(2)]), sorted[last]]
    }
}

impl From<f64> for Series {
    fn from(value: f64) -> Self {
        Self(vec![value])
    }
}

/// To three significant digits.
fn round(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}
