//! Headings among the rows of a long chart.

/// Fewer rows are read well enough without.
const FEWEST_ROWS: usize = 9;

/// For rows that are each in one of `groups`: the rows that need a heading before them, each with its text. There
/// are none if the rows are few, all in one group, or not in the order of their groups.
pub(crate) fn headings(groups: &[&str]) -> Vec<(usize, String)> {
    let starts_run = |row: &usize| *row == 0 || groups[*row - 1] != groups[*row];
    let starts: Vec<_> = (0..groups.len()).filter(starts_run).collect();
    let is_in_order = starts.iter().all(|row| !groups[..*row].contains(&groups[*row]));
    if groups.len() < FEWEST_ROWS || starts.len() < 2 || !is_in_order {
        return Vec::new();
    }
    starts.into_iter().map(|row| (row, groups[row].to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_list_in_the_order_of_its_groups_gets_headings() {
        let of = |letters: &str| headings(&letters.split(' ').collect::<Vec<_>>());
        assert_eq!(of("a a a a b b b b c"), [(0, "a".into()), (4, "b".into()), (8, "c".into())]);
        for letters in ["a a b b", "a a a a a a a a a", "a a a a b b b b a"] {
            assert_eq!(of(letters), []);
        }
    }
}
