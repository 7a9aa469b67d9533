//! Cells that hold a spreadsheet's failure in place of a value.

/// The text of a formula that was saved without its result.
pub(super) const NO_RESULT: &str = "#NO_RESULT!";

/// A CSV export spells errors in the language of the program that saved it.
#[rustfmt::skip]
const ERRORS: &[&str] = &[
    "#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!",
    "#DATA!", "#GETTING_DATA", "#BLOCKED!", "#BUSY!", "#CONNECT!", "#FIELD!", "#PYTHON!",
    "#UNKNOWN!",
    // Google Sheets.
    "#ERROR!",
    // Russian.
    "#Н/Д", "#ССЫЛКА!", "#ССЫЛ!", "#ДЕЛ/0!", "#ЗНАЧ!", "#ЗНАЧЕН!", "#ИМЯ?", "#ЧИСЛО!", "#ПУСТО!",
    "#ПЕРЕНОС!", "#ВЫЧИСЛ!", "#ОШИБКА!",
    // German.
    "#NV", "#BEZUG!", "#WERT!", "#ZAHL!", "#ÜBERLAUF!", "#KALK!", "#FEHLER!",
];

/// Why a cell must not go into a message, as the rest of "the cell under `price` ...".
///
/// The reader lets such cells through, because they do no harm in a column that is not used.
pub(crate) fn cell_fault(cell: &str) -> Option<&'static str> {
    if !cell.starts_with('#') {
        None
    } else if cell == NO_RESULT {
        Some("is a formula with no saved result; open the workbook and save it again")
    } else {
        ERRORS.contains(&cell).then_some("holds a spreadsheet's error; correct it")
    }
}

#[cfg(test)]
mod tests {
    use super::cell_fault;

    #[test]
    fn finds_only_whole_error_literals() {
        for cell in ["#N/A", "#DIV/0!", "#ERROR!", "#Н/Д", "#ЗНАЧ!", "#NV", "#BEZUG!"] {
            assert_eq!(cell_fault(cell), Some("holds a spreadsheet's error; correct it"));
        }
        assert!(cell_fault("#NO_RESULT!").is_some_and(|it| it.starts_with("is a formula")));
        for cell in ["", "#", "#1", "#SALE!", "N/A", "#N/A today", "see #REF!"] {
            assert_eq!(cell_fault(cell), None);
        }
    }
}
