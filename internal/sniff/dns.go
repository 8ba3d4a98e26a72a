package sniff

import (
	"net/netip"

	"golang.org/x/net/dns/dnsmessage"
)

// A DNSMessage is what the meter needs of a query or an answer.
type DNSMessage struct {
	ID       uint16
	Response bool
	// Failed is true where the resolver could not answer. "No such name" is an answer.
	Failed bool
	// Name is the one asked for, not its aliases. It is set only where there are Addresses.
	Name      string
	Addresses []netip.Addr
}

// Parse reads as much of a message as was captured, reusing m.Addresses. It
// reports whether b is an ordinary query or an answer to one.
func (m *DNSMessage) Parse(b []byte) bool {
	var parser dnsmessage.Parser
	header, err := parser.Start(b)
	if err != nil || header.OpCode != 0 || b[4] != 0 || b[5] > 1 { // one question at most
		return false
	}
	failed := header.RCode != dnsmessage.RCodeSuccess && header.RCode != dnsmessage.RCodeNameError
	*m = DNSMessage{ID: header.ID, Response: header.Response, Failed: failed, Addresses: m.Addresses[:0]}
	if !header.Response {
		return true
	}
	question, err := parser.Question()
	if err != nil || question.Type != dnsmessage.TypeA && question.Type != dnsmessage.TypeAAAA || parser.SkipAllQuestions() != nil {
		return true
	}
	for err == nil {
		err = m.readAnswer(&parser)
	}
	if len(m.Addresses) > 0 {
		m.Name = hostName(question.Name.Data[:question.Name.Length])
	}
	return true
}

func (m *DNSMessage) readAnswer(parser *dnsmessage.Parser) error {
	header, err := parser.AnswerHeader()
	if err != nil {
		return err
	}
	var address netip.Addr
	switch header.Type {
	case dnsmessage.TypeA:
		var record dnsmessage.AResource
		record, err = parser.AResource()
		address = netip.AddrFrom4(record.A)
	case dnsmessage.TypeAAAA:
		var record dnsmessage.AAAAResource
		record, err = parser.AAAAResource()
		address = netip.AddrFrom16(record.AAAA)
	default:
		return parser.SkipAnswer()
	}
	if err == nil {
		m.Addresses = append(m.Addresses, address)
	}
	return err
}
