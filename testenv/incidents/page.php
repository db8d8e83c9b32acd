<?php
// A slow request that holds 16 MiB.
declare(strict_types=1);
$rows = str_repeat("x", 16 << 20);
sleep(8);
echo "served";
