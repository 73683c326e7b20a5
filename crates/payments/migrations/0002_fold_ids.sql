-- NOCASE knows only ASCII letters. Other ids wait here for the program to give them their canonical spelling.
CREATE TABLE ids_to_fold AS SELECT rowid AS invoice, id FROM invoices WHERE id GLOB '*[^ -~]*';
