package bpf

import (
	"errors"
	"flag"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// madeUpKernel keeps cgroups as Linux does: a removed one stays listed until it is freed, and addresses are used again.
type madeUpKernel struct {
	at        map[uint64]*madeUpCgroup
	serial    uint64
	disturbed bool
	// steps counts the cgroups that were looked at.
	steps int
}

type madeUpCgroup struct {
	parent, serial uint64
	online         bool
	children       []uint64
}

const rootAddress = 1

func newMadeUpKernel() (*madeUpKernel, *liveCgroups) {
	k := &madeUpKernel{at: map[uint64]*madeUpCgroup{rootAddress: {serial: 1, online: true}}, serial: 1}
	return k, newLiveCgroups(k, sweepReading{Address: rootAddress, Serial: 1, Id: 1})
}

// A cgroup's id is its serial number, and its usage ten times that.
func (k *madeUpKernel) create(parent, address uint64) *madeUpCgroup {
	k.serial++
	k.at[address] = &madeUpCgroup{parent: parent, serial: k.serial, online: true}
	k.at[parent].children = append(k.at[parent].children, address)
	return k.at[address]
}

func (k *madeUpKernel) free(address uint64) {
	parent := k.at[k.at[address].parent]
	parent.children = slices.DeleteFunc(parent.children, func(child uint64) bool { return child == address })
	delete(k.at, address)
}

func (k *madeUpKernel) readUsages(cgroups []knownCgroup) (readings []sweepReading, _ error) {
	for _, known := range cgroups[:min(len(cgroups), 3)] {
		k.steps++
		var reading sweepReading
		if c := k.at[known.address]; c != nil && c.online {
			reading = sweepReading{Serial: c.serial, Pages: 10 * c.serial}
			if len(c.children) > 0 {
				reading.NewestChildSerial = k.at[c.children[len(c.children)-1]].serial
			}
		}
		readings = append(readings, reading)
	}
	return readings, nil
}

func (k *madeUpKernel) listChildren(parent, afterSerial uint64) (children []sweepReading, whole bool, _ error) {
	for _, address := range slices.Backward(k.at[parent].children) {
		k.steps++
		c := k.at[address]
		if c.serial <= afterSerial || k.disturbed && len(children) > 0 {
			break
		}
		if c.online || len(children) == 0 {
			children = append(children, sweepReading{Address: address, Serial: c.serial, Id: c.serial})
		}
	}
	return children, !k.disturbed, nil
}

func sweptIDs(t rapid.TB, live *liveCgroups) (ids []uint64) {
	err := live.sweep(func(id, pages uint64) {
		if pages != 10*id {
			t.Errorf("cgroup %d has the usage of cgroup %d", id, pages/10)
		}
		ids = append(ids, id)
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(ids)
	return ids
}

func TestASweepFindsEachLiveCgroupOnce(t *testing.T) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		k, live := newMadeUpKernel()
		pick := func(t *rapid.T) (uint64, *madeUpCgroup) {
			address := rapid.SampledFrom(slices.Sorted(maps.Keys(k.at))).Draw(t, "cgroup")
			return address, k.at[address]
		}
		t.Repeat(map[string]func(*rapid.T){
			"create": func(t *rapid.T) {
				parent, c := pick(t)
				address := rapid.Uint64Range(2, 12).Draw(t, "address")
				if c.online && k.at[address] == nil {
					k.create(parent, address)
				}
			},
			"remove": func(t *rapid.T) {
				address, c := pick(t)
				if address != rootAddress && !slices.ContainsFunc(c.children, func(child uint64) bool { return k.at[child].online }) {
					c.online = false
				}
			},
			"free": func(t *rapid.T) {
				if address, c := pick(t); !c.online && len(c.children) == 0 {
					k.free(address)
				}
			},
			"disturbed sweep": func(t *rapid.T) {
				k.disturbed = true
				sweptIDs(t, live)
				k.disturbed = false
			},
			"sweep": func(t *rapid.T) {
				var want []uint64
				for _, c := range k.at {
					if c.online {
						want = append(want, c.serial)
					}
				}
				slices.Sort(want)
				if got := sweptIDs(t, live); !slices.Equal(got, want) {
					t.Fatalf("swept %v, want %v", got, want)
				}
			},
		})
	})
}

func TestACgroupThatIsListedBeforeItIsOnlineIsSweptLater(t *testing.T) {
	k, live := newMadeUpKernel()
	c := k.create(rootAddress, 2)
	c.online = false
	sweptIDs(t, live)
	c.online = true
	if got := sweptIDs(t, live); !slices.Equal(got, []uint64{1, 2}) {
		t.Errorf("swept %v, want both cgroups", got)
	}
}

func TestRemovedCgroupsAreSteppedOverOnlyOnce(t *testing.T) {
	k, live := newMadeUpKernel()
	k.create(rootAddress, 2)
	for address := range uint64(20000) {
		k.create(rootAddress, 10+address).online = false
	}
	sweptIDs(t, live)
	sweptIDs(t, live)
	k.steps = 0
	k.create(rootAddress, 3)
	if got := sweptIDs(t, live); len(got) != 3 || k.steps > 5 {
		t.Errorf("swept %v in %d steps, want three cgroups in at most 5", got, k.steps)
	}
}
