-- Reading numbers in the cells of one file, given its decimal sign and its thousands separator.
CREATE MACRO amount(x) AS CASE
    WHEN regexp_matches(x, '^[0-9{decimal}]*$') THEN try_cast(replace(x, ',', '.') AS DOUBLE)
    WHEN NOT contains(x, '{thousands}')
        OR regexp_matches(x, '^[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([^{thousands}\d].*)?$')
        THEN try_cast(replace(regexp_replace(x, '[\pZ\x27’{thousands}]', '', 'g'), ',', '.') AS DOUBLE)
END;
CREATE MACRO is_amount(number) AS coalesce(number BETWEEN 0 AND 3e38, false);
CREATE MACRO is_ambiguous(x) AS {unsure} AND regexp_matches(x, '^\d+[.,]\d+$');
CREATE MACRO is_blank(x) AS x IS NULL OR lower(x) IN ('-', 'na', 'n/a', 'nan', 'null');
CREATE MACRO quoted(x) AS concat('''', x[:60], '''');
