package proc

import "testing"

const live Status = "Name:\tweb: a\nTgid:\t70\nNStgid:\t70\t1\nVmRSS:\t    2048 kB\nRssAnon:\t    1024 kB\nShdPnd:\t0000000000004000\n"

func TestAProcessIsDyingWithSIGKILLPendingOrNoMemory(t *testing.T) {
	for status, want := range map[Status]bool{live: false, live + "SigPnd:\t0000000000000100": true, "Name:\tzombie": true, "": true} {
		if status.Dying() != want {
			t.Errorf("%q: dying is %t", status, !want)
		}
	}
}

func TestAMissingFieldIsUnknown(t *testing.T) {
	if f := live.Footprint(); live.Name() != "web: a" || *live.RSS() != 2<<20 || *f.AnonBytes != 1<<20 || f.SwapBytes != nil {
		t.Errorf("%q holds %d, made of %+v", live.Name(), *live.RSS(), f)
	}
	if count, pid := live.Namespaces(); count != 2 || pid != 1 || live.PID("Tgid") != 70 || live.PID("PPid") != 0 {
		t.Errorf("pid %d is %d in the last of %d namespaces, with parent %d", live.PID("Tgid"), pid, count, live.PID("PPid"))
	}
}

func TestANameCannotPassForAField(t *testing.T) {
	const status Status = "Name:\t" + `\\\n` + "Tgid:\t1\nTgid:\t70\n"
	if status.Name() != "\\\nTgid:\t1" || status.PID("Tgid") != 70 {
		t.Errorf("the name is %q and the pid %d", status.Name(), status.PID("Tgid"))
	}
}
