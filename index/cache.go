package index

import (
	"strings"
	"sync"
)

// entryCost is what a key and its map entry are counted as.
const entryCost = 16

// cache remembers values up to a total cost, and then starts again. A view is
// short-lived or its cache is large enough, so nothing finer would pay.
type cache[V any] struct {
	mu             sync.RWMutex
	values         map[string]V
	cost, capacity int
}

func (c *cache[V]) get(key string, load func() (value V, cost int, err error)) (V, error) {
	c.mu.RLock()
	value, ok := c.values[key]
	c.mu.RUnlock()
	if ok {
		return value, nil
	}
	value, cost, err := load()
	if err != nil {
		return value, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil || c.cost+cost > c.capacity {
		c.values, c.cost = map[string]V{}, 0
	}
	// A key is often part of a request, which must not be kept alive.
	c.values[strings.Clone(key)] = value
	c.cost += cost + entryCost
	return value, nil
}
