//! What the fuzz targets have found.

use crate::Folder;

#[test]
fn a_scheme_name_that_would_not_come_back_from_its_text_is_refused() {
    for name in ["\u{1}\"sgx", "s\u{1}gx", "\" sgx\""] {
        let folder = Folder::with("s", format!("#sealmem-script 1\nscheme = {name}\n"));
        folder.run("script s", 2).is_error_with(&["s, line 2", "letters, digits"]);
    }
}
