// Loads about 48 MiB at its start. Like many servers, it sets its title.
process.title = 'catalog';
const catalog = [];
for (let i = 0; i < 96; i++) catalog.push(new Array(65536).fill(i));
