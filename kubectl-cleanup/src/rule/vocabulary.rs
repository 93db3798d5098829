//! The names that the interpreter knows, so that a misspelt one is refused before anything is read.

use super::analysis::Kind::{self, Bool, Duration, Number, Text, Time};

/// Each function, with the kind of its result where that is certain. Those with a dot are called
/// by that whole name.
pub const FUNCTIONS: &[(Option<Kind>, &str)] = &[
    (
        Some(Bool),
        "bool contains endsWith hasValue isGreaterThan isInteger isLessThan isQuantity isSorted \
         matches startsWith sets.contains sets.equivalent sets.intersects math.isFinite math.isInf \
         math.isNaN isURL isIP isCIDR ip.isCanonical isUnspecified isLoopback isLinkLocalMulticast \
         isLinkLocalUnicast isGlobalUnicast containsIP containsCIDR isSemver",
    ),
    (
        Some(Number),
        "asApproximateFloat asInteger compareTo double getDate getDayOfMonth getDayOfWeek \
         getDayOfYear getFullYear getHours getMilliseconds getMinutes getMonth getSeconds indexOf \
         int lastIndexOf sign size uint math.abs math.ceil math.floor math.round math.sign \
         math.sqrt math.trunc math.bitAnd math.bitNot math.bitOr math.bitShiftLeft \
         math.bitShiftRight math.bitXor family prefixLength major minor patch",
    ),
    (
        Some(Text),
        "charAt find format join lowerAscii replace string substring trim upperAscii \
         base64.encode strings.quote getScheme getHost getHostname getPort getEscapedPath",
    ),
    (Some(Duration), "age duration"),
    (Some(Time), "timestamp time.now lastWrite"),
    (Some(Kind::Quantity), "quantity add sub"),
    (
        None,
        "bytes distinct dyn findAll first flatten last max min or orValue reverse slice sort split \
         sum type value base64.decode lists.range optional.none optional.of optional.ofNonZeroValue \
         url getQuery ip cidr masked semver",
    ),
];

/// They are gone from a parsed expression, unless they were given the wrong arguments.
pub const MACROS: &str = "all exists exists_one existsOne filter has map optFlatMap optMap sortBy";

pub const TYPES: &str = "bool bytes double int list map null_type optional_type string type uint";

/// Kyverno's libraries that need more than the cluster's objects.
pub const NETWORK: &str = "http globalContext globalcontext image imagedata parseImageReference resource.post resource.Post";

const BOUND: &str = "object namespaceObject params now variables resource";

const KEYWORDS: &str = "as break const continue else false for function if import in let loop \
    namespace null package return true var void while";

pub fn has(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

pub fn functions() -> impl Iterator<Item = (&'static str, Option<Kind>)> {
    FUNCTIONS.iter().flat_map(|(kind, names)| names.split_whitespace().map(|name| (name, *kind)))
}

/// Whether it is what comes before the dot in the name of a function.
pub fn is_library(name: &str) -> bool {
    functions().any(|(function, _)| function.split_once('.').is_some_and(|(of, _)| of == name))
}

/// Whether a rule cannot give this name to what it reads. `ip` is too good a name to take for the
/// sake of one function.
pub fn is_taken(name: &str) -> bool {
    (is_library(name) && name != "ip")
        || [BOUND, KEYWORDS, TYPES].iter().any(|words| has(words, name))
}
