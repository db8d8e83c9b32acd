<?php
// Leaks a string for each job until it is killed. The argument is the rate in MiB a second.
const BYTES = 37 * 1024;
$results = [];

function check_job(int $number): bool {
    return strlen("job $number") > 0;
}

function remember_result(): void {
    $GLOBALS['results'][] = str_repeat('x', BYTES);
}

function run_job(int $number): void {
    if (check_job($number)) {
        remember_result();
    }
}

for ($number = 0, $due = microtime(true); ; $number++) {
    run_job($number);
    $due += BYTES / ($argv[1] * 2 ** 20);
    usleep((int) max(0, ($due - microtime(true)) * 1e6));
}
